"""Check a finished email, in HTML or MJML, against a brand. Every test is exact."""
