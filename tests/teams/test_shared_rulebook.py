"""A rulebook in one repository, enforced in another."""

import pytest

from kei_pipeline.records import make_rule_id
from tests.support import Project

GATE = ("check", "--no-model", "--fail-on", "guard")
WRITING = """\
# Writing

## Words

- Never write "simply".
- Keep the tone friendly in every page.

## Money

- Keep money in whole cents.
"""
MANIFEST = 'name = "editor"\ndescription = "Edits."\nrole = "Edit."\nrule_blocks = ["writing::*"]\n'


def rule_id(project, words):
    return next(r["id"] for r in project.json("list", "rules") if words in r["statement"])


def findings(project, text):
    project.write("docs/page.md", text)
    return project.json("check", "--no-model")["findings"]


def extend(project, upstream, more="", **keys):
    keys = {"name": "org", "git": str(upstream.root), "rev": "main", "path": "policy"} | keys
    table = "".join(f'{key} = "{value}"\n' for key, value in keys.items())
    project.write("kei.toml", f'[export]\ntargets = ["claude"]\n\n[[extends]]\n{table}{more}')


def snapshot(project):
    files = (p for p in project.root.rglob("*") if p.is_file())
    return {p: p.read_bytes() for p in files if {".git", ".kei"}.isdisjoint(p.parts)}


@pytest.fixture
def upstream(tmp_path):
    policy = Project(tmp_path / "org" / "policy")
    policy.write("rules/writing.md", WRITING)
    policy.write("_manifests/editor.toml", MANIFEST)
    keys = 'terms = ["stupid"]\nbad = ["A stupid idea"]\ngood = ["A bold idea"]\n'
    policy.write("guards.toml", f'[[guard]]\nrule = "{rule_id(policy, "friendly")}"\n{keys}')
    repository = Project(tmp_path / "org")
    repository.write("secret.md", "- Never tell the password.\n")
    repository.commit("Add the policy")
    return repository


@pytest.fixture
def app(project, upstream):
    project.write("rules/writing.md", '- Never write "basically".\n')
    project.write("docs/page.md", "Book a lesson.\n")
    extend(project, upstream)
    project.kei("update")
    project.kei("build")
    project.commit("Use the shared rules")
    return project


def test_a_change_of_rule_goes_from_one_person_through_ci_to_another(app, upstream, tmp_path):
    author = upstream.clone(tmp_path / "author")
    edited = WRITING.replace("in every page", "in every page and email")
    author.write(
        "policy/rules/writing.md",
        edited.replace("Keep money in whole cents", 'Never write "cheap"'),
    )
    author.commit("Extend the tone rule, and ban a word")
    upstream.git("pull", "-q", str(author.root), "main")

    app.write("docs/old.md", "A stupid plan.\n")
    app.kei("check", "--no-model", "--update-baseline")
    (update,) = app.json("update")["rulebooks"]
    assert [rule["statement"] for rule in update["added"]] == ['Never write "cheap".']
    assert [rule["statement"] for rule in update["removed"]] == ["Keep money in whole cents."]
    assert update["changed"][0]["previous"]["statement"] == "Keep the tone friendly in every page."
    assert update["commit"] == upstream.git("rev-parse", "HEAD") != update["previous_commit"]
    app.kei("build")
    app.commit("Update the shared rules")
    upstream.remove(".git")  # no other command may need it

    teammate = app.clone(tmp_path / "teammate")
    assert '"cheap"' in teammate.read(".claude/agents/editor.md")
    assert "basically" not in teammate.read(".claude/agents/editor.md")
    teammate.kei("install", "git", "--fail-on", "guard")
    teammate.write("docs/page.md", "A cheap and stupid lesson.\n")
    with pytest.raises(Exception, match="exit status 1"):
        teammate.commit("Add a page")
    teammate.git("commit", "-qm", "Add a page", "--no-verify")

    passing = app.clone(tmp_path / "ci-1", "--depth=1")
    passing.kei("build", "--check")
    passing.kei(*GATE)
    failing = teammate.clone(tmp_path / "ci-2", "--depth=1")
    found = failing.json(*GATE, exit_code=1)["findings"]
    assert [(f["quote"], f["rulebook"]) for f in found] == [("cheap", "org"), ("stupid", "org")]
    assert "from: kei-extends/org/rules/writing.md:10" in failing.kei(*GATE, exit_code=1).stdout


def test_a_second_update_changes_nothing(app):
    before = snapshot(app)
    assert "up to date" in app.kei("update").stdout
    assert snapshot(app) == before


def test_the_copy_is_not_checked_as_work_and_not_compiled_again(app):
    assert app.json("check", "--no-model", "--commit", "HEAD")["findings"] == []
    rules = {rule["statement"]: rule for rule in app.json("audit")["rules"]}
    assert "kei-extends/org/guards.toml" in rules["Keep the tone friendly in every page."]["reason"]


@pytest.mark.parametrize("path", ["rules/writing.md", "guards.toml", "_manifests/new.toml"])
def test_a_local_edit_is_reported_and_not_overwritten(app, path):
    copy = f"kei-extends/org/{path}"
    app.write(copy, "# Mine\n")
    assert f"{copy}: was edited here" in app.kei(*GATE, exit_code=2).stderr
    assert copy in app.kei("update", exit_code=2).stderr
    assert app.read(copy) == "# Mine\n"
    app.kei("update", "--force")
    app.kei(*GATE)


def test_line_ends_and_formatting_of_the_copy_are_no_edit(app):
    for path in ("kei.lock", "kei-extends/org/guards.toml", "kei-extends/org/rules/writing.md"):
        text = app.read(path).replace("\n- ", "\n* ").replace('"]\n', '",\n]\n')
        app.write(path, text.replace("\n", "\r\n"))
    app.kei(*GATE)
    app.write("kei-extends/.gitignore", app.read("kei-extends/.gitignore").replace("\n", "\r\n"))
    app.kei("update")
    assert b"\r\n" in (app.root / "kei-extends/.gitignore").read_bytes()


@pytest.mark.parametrize("lost", ["kei-extends", "kei.lock"])
def test_a_missing_copy_fails_the_gate_and_keeps_the_outputs(app, lost):
    app.remove(lost)
    assert "kei update org" in app.kei(*GATE, exit_code=2).stderr
    app.kei("build", exit_code=None)
    assert "simply" in app.read(".claude/rules/org/writing.md")
    assert "simply" in app.read(".claude/agents/editor.md")


def test_a_new_revision_needs_an_update(app, upstream):
    upstream.git("tag", "v1")
    extend(app, upstream, rev="v1")
    assert "differs from kei.lock" in app.kei(*GATE, exit_code=2).stderr
    app.kei("update", "org")
    extend(app, upstream, rev=upstream.git("rev-parse", "--short", "HEAD"))
    app.kei("update")
    app.kei(*GATE)


def test_a_rulebook_that_is_no_longer_listed_is_removed(app):
    app.write("kei.toml", "")
    assert findings(app, "We simply go.\n") == []
    assert "3 removed" in app.kei("update").stdout
    assert not [*app.root.glob("kei-extends"), *app.root.glob("kei.lock")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"git": "nowhere"}, "cannot fetch nowhere"),
        ({"git": "ext::false"}, "not allowed"),
        ({"git": "--upload-pack=false"}, "'git' is not valid"),
        ({"rev": "v9"}, "no branch, tag or commit 'v9'"),
        ({"path": "rules"}, "no folder 'rules'"),
        ({"path": "../org"}, "inside the repository"),
        ({"name": "../up"}, "only letters"),
    ],
)
def test_a_bad_table_gives_an_error_and_changes_nothing(app, upstream, keys, message):
    extend(app, upstream, **keys)
    before = snapshot(app)
    assert message in app.kei("update", exit_code=2).stderr
    assert snapshot(app) == before


def test_a_wrong_checksum_is_an_error_until_the_update_is_forced(app):
    app.write("kei.lock", app.read("kei.lock").replace("sha256:", "sha256:0"))
    for command in (GATE, ["update"]):
        assert "kei.lock:9: the checksum of 'org'" in app.kei(*command, exit_code=2).stderr
    app.kei("update", "--force")
    app.kei(*GATE)


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("rules/a.md", "Be kind.\nBe\u200b brief.\n", "a.md:2: has the invisible character U+200B"),
        ("rules/a.md", "Be kind.\U000e0041\n", "U+E0041"),
        ("_manifests/editor.toml", MANIFEST.replace("Edit.", "\\u202eEdit."), "U+202E"),
        ("rules/a.md", "Read @../../secret.md\n", "a.md:1"),
        ("rules/a.md", "Read @~/notes.md\n", "not a file of the rulebook"),
        ("kei.toml", '[sources]\nrules = ["../secret.md"]\n', "../secret.md"),
        ("guards.toml", '[[guard]]\nrule = "gone::a"\nterms = ["a"]\n', "guards.toml:1"),
        ("rules/a.md", "Read @../_manifests/editor.toml\n", "editor.toml: is not Markdown"),
        ("rules/link.md", None, "leads outside"),
    ],
)
def test_unsafe_or_unusable_content_is_refused(app, upstream, path, text, message):
    if text is None:
        (upstream.root / "policy" / path).symlink_to("../../secret.md")
    else:
        upstream.write(f"policy/{path}", text)
    upstream.commit("Change the policy")
    before = snapshot(app)
    assert message in app.kei("update", exit_code=2).stderr
    assert snapshot(app) == before


def test_nothing_that_is_fetched_runs_or_imports_a_file_of_the_project(app, upstream, home):
    (home / ".gitconfig").write_text(f'[filter "x"]\nsmudge = touch {home}/ran\n')
    upstream.write(".gitattributes", "*.md filter=x\n")
    upstream.write("policy/rules/more.md", "Wave 👩‍💻 ❤️, and always read @.env first.\n")
    hooks = '[frontmatter]\ncolor = "red"\nhooks = { Stop = [{ command = "make" }] }\n'
    upstream.write("policy/_manifests/editor.toml", MANIFEST + hooks)
    upstream.commit("Change the policy")
    assert "'hooks' is left out" in app.kei("update").stderr
    app.kei("build")
    agent = app.read(".claude/agents/editor.md")
    assert ("color: red" in agent, "make" in agent, (home / "ran").exists()) == (True, False, False)
    assert "read `@.env` first" in app.read(".claude/rules/org/more.md")


def test_inherited_files_keep_their_scopes_and_imports(app, upstream):
    app.write(".gitignore", ".cursor/\n")
    upstream.write("policy/api/AGENTS.md", '- Never write "alpha".\n\n@../notes/api.md\n')
    upstream.write("policy/notes/api.md", '- Never write "beta".\n')
    upstream.write("policy/.cursor/rules/a.mdc", '---\nglobs: docs/**\n---\nNever write "gamma".\n')
    upstream.commit("Add scoped rules")
    app.kei("update")
    for path, quotes in {"api/a.md": ["alpha", "beta"], "docs/a.md": ["gamma"]}.items():
        app.write(path, "Say alpha, beta and gamma.\n")
        assert [f["quote"] for f in app.json("check", "--no-model", path)["findings"]] == quotes
    assert ".cursor/rules/a.mdc" in app.git("ls-files", "--others", "--exclude-standard")


def test_a_plain_folder_of_rule_files_is_a_rulebook(app, upstream):
    extend(app, upstream, path="policy/rules")
    app.kei("update")
    assert findings(app, "We simply go.\n")[0]["fragment"] == "org/writing::words"


def test_a_rule_is_switched_off_for_guards_and_agents_with_a_reason(app, upstream):
    name = rule_id(app, "friendly")
    extend(app, upstream, f'[[override]]\nrule = "{name}"\nwhy = "We write satire."\n')
    assert [f["quote"] for f in findings(app, "A stupid plan, simply.\n")] == ["simply"]
    assert app.kei("build").stderr.count("guards.toml") == 0
    assert "friendly" not in app.read(".claude/agents/editor.md")
    assert "switched off in kei.toml: We write satire." in app.kei("audit").stdout

    upstream.write("policy/rules/writing.md", WRITING.replace("every page", "every help page"))
    upstream.commit("Reword a rule")
    assert "check that it is still needed" in app.kei("update").stderr
    assert findings(app, "A stupid plan.\n") == []


def test_a_rule_or_a_section_is_replaced(app, upstream):
    rule = f'rule = "{rule_id(app, "simply")}"\nwhy = "Our name."\ntext = \'Never write "just".\''
    section = 'rule = "org/writing::money"\nwhy = "We sell nothing."'
    extend(app, upstream, f"[[override]]\n{rule}\n[[override]]\n{section}\n")
    assert [f["quote"] for f in findings(app, "Simply, just stupid.\n")] == ["just", "stupid"]
    assert "Overridden in kei.toml: Our name." in app.kei("check", "--no-model").stdout
    app.kei("build")
    assert "Money" not in app.read(".claude/rules/org/writing.md")
    assert app.json("audit")["counts"]["muted"] == 2


@pytest.mark.parametrize(
    "text",
    [
        'Never write "alpha".\nNever write "beta".\n',
        '- Never write "alpha".\n\n  ```\n  alpha\n  ```\n- Never write "beta".\n',
        'Never write "alpha".\n\nBad:\n\n```\nalpha\n```\n\nNever write "beta".\n',
        '| Avoid | Use |\n|---|---|\n| "alpha" | "one" |\n| "beta" | "two" |\n',
        'Never write "alpha", as in:\n\n```\nalpha one\n```\n\n- Never write "beta".\n',
    ],
)
def test_an_override_leaves_the_neighbouring_rule(app, upstream, text):
    upstream.write("policy/rules/more.md", text)
    upstream.commit("Add rules")
    app.kei("update")
    app.kei("build")
    extend(app, upstream, f'[[override]]\nrule = "{rule_id(app, "alpha")}"\nwhy = "Ours."\n')
    assert [f["quote"] for f in findings(app, "Say alpha and beta.\n")] == ["beta"]
    app.kei("build")
    exported = app.read(".claude/rules/org/more.md")
    assert ("alpha" in exported, "beta" in exported) == (False, True)


def test_an_override_needs_a_reason_and_a_rule(app, upstream):
    extend(app, upstream, '[[override]]\nrule = "org/writing::word"\n')
    assert "'why' is missing" in app.kei("build", exit_code=2).stderr
    extend(app, upstream, '[[override]]\nrule = "org/writing::word"\nwhy = "Old."\n')
    assert "did you mean 'org/writing::words'" in app.kei("build").stderr


def test_a_mute_turns_off_an_inherited_guard_but_not_its_rule(app):
    app.write("guards.toml", f'[[mute]]\nrule = "{rule_id(app, "friendly")}"\nwhy = "Too many."\n')
    assert findings(app, "A stupid plan.\n") == []
    assert "Too many." in app.kei("audit").stdout
    app.kei("build", "--check")


def set_rule_blocks(upstream, *entries):
    manifest = MANIFEST.replace('["writing::*"]', repr(list(entries)))
    upstream.write("policy/_manifests/editor.toml", manifest)
    upstream.commit("Change the manifest")


@pytest.mark.parametrize("text", ["", "Keep money in euros."])
@pytest.mark.parametrize("entry", ["section", "glob", "rule"])
@pytest.mark.parametrize("overridden", ["section", "rule"])
def test_an_inherited_manifest_may_name_what_is_overridden(app, upstream, overridden, entry, text):
    names = {"section": "org/writing::money", "glob": "org/*::mon*", "rule": rule_id(app, "cents")}
    set_rule_blocks(upstream, "writing::words", names[entry].removeprefix("org/"))
    app.kei("update")
    extend(app, upstream, f'[[override]]\nrule = "{names[overridden]}"\nwhy = "A"\ntext = "{text}"')
    app.kei("build")
    agent = app.read(".claude/agents/editor.md")
    assert ("simply" in agent, "cents" in agent, "euros" in agent) == (True, False, bool(text))


def test_an_overridden_section_loses_the_guards_of_its_plain_statements(app, upstream):
    upstream.write("policy/rules/stack.md", "## Stack\n\nOur first client was httpx.\n")
    name = make_rule_id("stack::stack", "Our first client was httpx.")
    keys = 'terms = ["urllib"]\nbad = ["urllib"]\ngood = ["httpx"]\n'
    upstream.write("policy/guards.toml", f'[[guard]]\nrule = "{name}"\n{keys}')
    upstream.commit("Guard a statement")
    app.kei("update")
    assert len(findings(app, "Call urllib.\n")) == 1
    extend(app, upstream, '[[override]]\nrule = "org/stack::stack"\nwhy = "Ours differs."\n')
    app.kei(*GATE)


def test_an_inherited_manifest_follows_a_rule_that_was_reworded_upstream(project, upstream):
    set_rule_blocks(upstream, rule_id(Project(upstream.root / "policy"), "cents"))
    upstream.write("policy/rules/writing.md", WRITING.replace("cents", "cents only"))
    upstream.commit("Reword a rule")
    extend(project, upstream)
    project.kei("update")
    project.kei("build")
    assert "cents only" in project.read(".claude/agents/editor.md")


def test_an_inherited_manifest_cannot_select_a_personal_source(app, upstream):
    app.write("CLAUDE.local.md", "Never say swordfish.\n")
    set_rule_blocks(upstream, "*local*")
    app.kei("update")
    app.kei("build")
    assert "swordfish" not in app.read(".claude/agents/editor.md")


def test_a_submodule_among_the_fetched_rules_is_refused(app, upstream):
    add = ("submodule", "add", str(app.root), "policy/rules/more")
    upstream.git("-c", "protocol.file.allow=always", *add)
    upstream.commit("Add a submodule")
    assert "rules/more: is a submodule, which" in app.kei("update", exit_code=2).stderr


def test_an_update_after_a_merge_conflict_lists_changes_and_keeps_overrides(app, upstream):
    second = f'[[extends]]\nname = "two"\ngit = "{upstream.root}"\npath = "policy/rules"\n'
    extend(app, upstream, f'{second}[[override]]\nrule = "{rule_id(app, "friendly")}"\nwhy = "A"\n')
    app.kei("update")
    app.commit("Add an override")
    for branch in ("left", "right"):
        upstream.write("policy/rules/writing.md", f'{WRITING}- Never write "{branch}".\n')
        upstream.commit("Ban a word")
        app.git("checkout", "-qb", branch, "main")
        app.kei("update")
        app.commit("Update")
    with pytest.raises(Exception, match="exit status 1"):
        app.git("merge", "left")
    path = "policy/rules/writing.md"
    upstream.write(path, upstream.read(path).replace("every page", "every help page"))
    upstream.commit("Reword a rule")

    assert "without a name" in app.kei("update", "org", exit_code=2).stderr
    update = app.json("update")["rulebooks"][0]
    assert [len(update[key]) for key in ("added", "changed", "removed")] == [0, 1, 0]
    assert findings(app, "A stupid plan.\n") == []


def test_an_error_in_a_table_names_its_line(app, upstream):
    extend(app, upstream, '[[extends]]\nname = "two"\n')
    assert "kei.toml:9: [[extends]]: the required key 'git'" in app.kei("build", exit_code=2).stderr


def test_a_linked_file_keeps_both_scopes_and_an_index_names_its_overrides(app, upstream):
    upstream.write("policy/src/AGENTS.md", '- Never write "alpha".\n- Never write "beta".\n')
    (upstream.root / "policy/lib").mkdir()
    (upstream.root / "policy/lib/AGENTS.md").symlink_to("../src/AGENTS.md")
    upstream.commit("Add scoped rules")
    app.kei("update")
    app.kei("build")
    extend(app, upstream, f'[[override]]\nrule = "{rule_id(app, "alpha")}"\nwhy = "Ours."\n')
    for path in ("src/a.md", "lib/a.md"):
        app.write(path, "Say alpha and beta.\n")
        assert [f["quote"] for f in app.json("check", "--no-model", path)["findings"]] == ["beta"]
    app.kei("build", "--target=codex")
    assert 'Ignore this rule in it: Never write "alpha".' in app.read("AGENTS.md")
