"""The context that a model gets, and `kei check --show-context`."""


def decision_record(title, status, decision):
    return f"# {title}\n\n## Status\n\n{status}\n\n## Decision\n\n{decision}\n"


def test_a_pack_contains_rules_decisions_in_force_and_commits(note):
    note.write("rules/sql.md", "---\npaths: ['**/*.sql']\n---\n## SQL\n\nAlways explain a join.\n")
    note.write("rules/top.md", "## Top\n\nNEVER mislead anyone.\n")
    note.write(
        "docs/adr/0001-a.md", decision_record("FTP", "Superseded by ADR-0002", "Upload by FTP.")
    )
    note.write("docs/adr/0002-b.md", decision_record("HTTPS", "Accepted", "Upload by HTTPS."))
    note.write("docs/adr/0003-c.md", decision_record("Fonts", "Accepted", "Serve our own fonts."))
    note.commit("Start the help pages")

    show = ("check", "note.md", "--no-model", "--show-context", "--model", "client:claude")
    first, second = note.json(*show)["context"]
    assert first["sentences"] == ["Uploads", "It failed.", "You broke the upload."]
    assert [rule["statement"] for rule in first["rules"]] == [
        "NEVER mislead anyone.",
        "Do not blame the reader for an error.",
        "Do not make fun of a customer.",
    ]
    assert [decision["title"] for decision in first["decisions"]] == ["HTTPS"]
    assert [commit["subject"] for commit in first["commits"]] == ["Start the help pages"]
    assert first["leftOut"] == [
        {"reason": "already checked by a guard", "rules": 1},
        {"reason": "applies only to **/*.sql", "rules": 1},
    ]
    assert (second["line"], second["decisions"]) == (6, [])

    shown = note.kei(*show).stdout
    assert "Upload by HTTPS." in shown
    assert "FTP" not in shown


def test_a_local_model_gets_only_the_context_that_bears_on_a_rule(note, ollama):
    note.write("rules/tone.md", "- Describe only the supported upload protocol.\n- Be kind.\n")
    note.write("rules/log.md", "Do not contradict a decision, or repeat recent work.\n")
    note.write("docs/adr/0001-a.md", decision_record("Upload protocol", "Accepted", "Use HTTPS."))
    note.write("page.md", "Upload it by FTP.\n")
    note.commit("Start the help pages")
    (shown,) = note.json("check", "page.md", "--show-context")["context"]
    sent = {rule.split()[0]: ("HTTPS" in rule, "Start the" in rule) for rule, _ in ollama.questions}
    assert sent == {"Describe": (True, False), "Be": (False, False), "Do": (True, True)}
    assert (len(shown["decisions"]), len(shown["commits"])) == (1, 1)


def test_a_long_pack_counts_the_rules_that_it_does_not_list(many_rules):
    pack = many_rules.json("check", "note.md", "--no-model", "--show-context")["context"][0]
    assert (len(pack["rules"]), pack["moreRules"]) == (40, 2)
