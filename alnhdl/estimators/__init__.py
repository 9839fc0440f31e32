"""The scikit-learn face, and the one path from data to a model that it shares with `alnhdl train`."""
