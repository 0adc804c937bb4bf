"""The one reader of tables, for publishers' files and readers' own."""
