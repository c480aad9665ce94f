"""Reports for continuous integration: SARIF, and annotations and summaries for GitHub."""
