"""The top node: from belief vectors to labels."""
