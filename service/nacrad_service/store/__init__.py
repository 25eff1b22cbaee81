"""The store keeps the data folder and its database. All SQL stands here."""
