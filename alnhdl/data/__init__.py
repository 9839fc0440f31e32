"""Files to arrays, column types and labels."""
