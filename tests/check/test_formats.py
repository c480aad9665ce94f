"""Reports as text."""


def test_the_text_report_ends_with_the_unchecked_rules_and_a_summary(project):
    project.write("rules/voice.md", 'Never write "in order to".\n\nBe kind to the reader.\n')
    project.write("a.md", "Run in order to see.\n\nStop in order\nto rest.\n")
    assert project.kei("check", "a.md", "--no-model").stdout.splitlines()[-2:] == [
        "1 rule not checked in a.md: a model is needed; run without --no-model",
        "2 findings in 1 file; 50% of applicable rules checked",
    ]
