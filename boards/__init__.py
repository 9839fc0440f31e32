"""One small declarative file per board."""
