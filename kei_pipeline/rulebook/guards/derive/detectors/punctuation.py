"""Detectors for punctuation."""

from kei_pipeline.rulebook.guards.derive.detectors.detector import AGAINST, FOR, NO, Detector
from kei_pipeline.rulebook.guards.guard import Guard

_SERIAL = r"(?:serial|oxford)(?: or \w+| \(\w+\))? commas?"
_ITEM = r"(?:[\w§*'-]+ ){0,2}[\w§*'-]+"
_OPENING_CLAUSE = (
    r"^(?:if|when|whenever|after|before|once|to|for|in|on|at|by|with|as|because|since|although"
    r"|while|unless|from|however|then|next|first|finally|also|otherwise|instead|now|\w+ly)\b"
    r"[^,]*,[^,]*$"
    r"|\d, \d{4} |, (?:and|or|but|so|which|who|such as|including|then|not|you|we|it|they) "
)

PUNCTUATION = (
    Detector(
        "serial-comma",
        ("serial comma", "oxford", "comma before"),
        rf"{FOR}{_SERIAL}|^(?:the )?{_SERIAL}\W*$"
        rf"|{FOR}comma before the (?:final|last|conjunction)"
        rf"|(?:three or more|series).*{FOR}comma before",
        Guard(
            pattern=rf"[\w§*]+, {_ITEM} (?:and|or) [\w§*]+",
            unless=_OPENING_CLAUSE,
            why="has no comma before the last item",
            bad=("Bring a towel, goggles and a cap.",),
            good=("Bring a towel, goggles, and a cap.", "If it rains, stay and read."),
        ),
    ),
    Detector(
        "no-serial-comma",
        ("serial comma", "oxford"),
        AGAINST + _SERIAL,
        Guard(
            pattern=rf"[\w§*]+, {_ITEM}, (?:and|or) [\w§*]+",
            why="has a comma before the last item",
            bad=("Bring a towel, goggles, and a cap.",),
            good=("Bring a towel, goggles and a cap.",),
        ),
    ),
    Detector(
        "comma-splice",
        ("splice", "independent"),
        rf"\bcomma splices?\b|{NO}(?=.*\b(?:only|just|alone)\b).*\bcomma\b.*independent clauses",
        Guard(
            pattern=r"\w+, (?:then|however,|therefore,|(?:you|it|we|they) (?:can|is|are|will)) \w+",
            unless=r"^(?:\w+ )?(?:if|when|after|before|once|to|for|in|on|by|with|as|because|since"
            r"|although|while|unless|from)\b|^\w+,|^\w+ing |, (?:and|or) ",
            why="joins two clauses with only a comma",
            bad=("Open the app, then sign in.",),
            good=("If it rains, you can stay.",),
        ),
    ),
    Detector(
        "introductory-comma",
        ("introductory",),
        rf"{FOR}commas? [^.]{{0,30}}introductory",
        Guard(
            pattern=r"^(?:however|therefore|otherwise|finally|for example|in addition) \w+"
            r"|^(?:if|when|after|before|although|unless) (?:you|we|the) [^,;:]{30,}$",
            unless=r"^however (?:much|many|long)",
            why="has no comma after its opening words",
            bad=("Otherwise you pay.",),
            good=("Otherwise, you pay.",),
        ),
    ),
    Detector(
        "comma-before-which",
        ("restrictive",),
        rf"{FOR}commas? [^.]{{0,30}}non-?restrictive.*which",
        Guard(
            pattern=r"\w+ which \w+",
            unless=r"\b(?:in|of|to|for|on|at|by|with|from|and|know|see|choose|decide|\w+ify) which",
            why="has no comma before “which”",
            bad=("Use the pool which is warm.",),
            good=("Use the pool, which is warm.", "The lane in which you swim."),
        ),
    ),
    Detector(
        "hyphen-after-adverb",
        ("hyphen",),
        rf"{AGAINST}hyphen[^.]{{0,60}}\Wly\b",
        Guard(
            pattern=r"\b\w{3,}ly-\w+(?:ed|ing|ble)\b",
            unless=r"\b(?:fami|supp|assemb|ear|friend)ly-",
            why="has a hyphen after an adverb",
            bad=("A newly-opened pool.",),
            good=("A family-owned pool.",),
        ),
    ),
    Detector(
        "plural-in-brackets",
        ("(s)", "plurals in", "plural in"),
        rf"{NO}[^.]{{0,30}}(?:\(s\)\B|plurals? in (?:parenthes|bracket))",
        Guard(pattern=r"\w+\(e?s\)", why="has “(s)”", bad=("Your lane(s).",), good=("Lanes.",)),
    ),
    Detector(
        "stops-inside-quotes",
        ("inside quot", "inside the", "inside closing"),
        r"\b(?:put|place)\b[^.]{0,30}(?:comma|period)[^.]{0,20} inside (?:\w+ ){0,2}quot",
        Guard(
            pattern=r'[a-z]+"[,.]',
            why="has its comma or period outside the quotation marks",
            bad=('Choose "Book", then pay.',),
            good=('Choose "Book," then pay.',),
        ),
    ),
    Detector(
        "exclamation-marks",
        ("exclamation",),
        rf"{AGAINST}exclamation",
        Guard(
            pattern=r"[\w§]*[\w§)*\"']!+\B",
            why="has an exclamation mark",
            bad=("Welcome!",),
            good=("See ![a map](map.png).",),
        ),
        exact=True,
        suits_commits=True,
    ),
    Detector(
        "em-dashes",
        ("em dash", "em-dash", "emdash"),
        rf"{AGAINST}em[- ]?dash",
        Guard(pattern="—", why="has an em dash", bad=("Wait—no.",), good=("A well-lit pool.",)),
        exact=True,
        suits_commits=True,
    ),
    Detector(
        "spaced-dashes",
        (" dash",),
        rf"{AGAINST}spaces? (?:around|before|on either side of) (?:\w+ ){{0,4}}dash"
        r"|em dash\w* (?:\w+ ?n[o']t have|ha(?:ve|s) no|with no|without) spaces",
        Guard(pattern=" — ?|— ", why="has a space by a dash", bad=("A — b",), good=("A—b",)),
    ),
    Detector(
        "double-spaces",
        ("space after", "space between", "spaces after", "spaces between", "spacing after"),
        rf"(?:one|single|1) space (?:after|between) (?:an? )?(?:period|full stop|sentence)"
        rf"|{AGAINST}(?:two|double)[- ]spac\w+ (?:after|between)",
        Guard(
            pattern=r"[a-z][.?!]  +\w+",
            whole_text=True,
            why="has two spaces after a sentence",
            bad=("Stop.  Look.",),
            good=("Stop. Look.",),
        ),
        exact=True,
    ),
    Detector(
        "semicolons",
        ("semicolon", "semi-colon"),
        rf"{AGAINST}semi-?colons?(?:\W*$|[,;:]| (?:as|because|since) )",
        Guard(
            pattern=r"\w+;\B",
            unless=r"^(?:[^;]*&\W?\w+;)+[^;]*$",  # each one ends an HTML entity
            why="has a semicolon",
            bad=("Go; see.", "Go&nbsp;on; see."),
            good=("Go. See.", "Go &amp; see&#8230; it."),
        ),
        exact=True,
        needs_writing=True,
    ),
    Detector(
        "ampersands",
        ("ampersand", "&"),
        rf"{AGAINST}(?:ampersand|\W?&(?![&\w]))",
        Guard(pattern=r"\S+ & \S+", why="has an ampersand", bad=("A & b",), good=("AT&T",)),
    ),
    Detector(
        "slashes",
        ("slash",),
        r"(?:not|n't|never|avoid) (?:us(?:e|ing) )?(?:an? )?(?:forward )?slash",
        Guard(
            pattern=r"(?:^| )[a-z]{2,}/[a-z]{2,}(?:$|[ ,;]|\.$)",
            unless=r"/(?:sec|second|minute|hour|day|month|year)\b",  # a rate
            match_case=True,
            why="joins words with a slash",
            bad=("Bring cash and/or a card.",),
            good=("Open src/main.py.", "It pumps 9 litres/hour."),
        ),
        needs_writing=True,
    ),
    Detector(
        "ellipses",
        ("ellips",),
        rf"{AGAINST}ellips[ie]s",
        Guard(pattern=r"\.\.\.|…", why="has an ellipsis", bad=("Wait...",), good=("Wait.",)),
        exact=True,
    ),
    Detector(
        "emoji",
        ("emoji",),
        rf"{AGAINST}emoji",
        Guard(
            pattern=r"[\x{1F300}-\x{1FAFF}\x{2600}-\x{26FF}"
            r"\x{2705}\x{2728}\x{274C}\x{2764}\x{2B50}]+",
            why="has an emoji",
            bad=("Done 🎉",),
            good=("Done → next",),
        ),
        exact=True,
        suits_commits=True,
    ),
)
