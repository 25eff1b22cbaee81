"""A study enters here: it is received, or fetched from the PACS, and then stored."""
