"""A model as LUTs and carry chains of one FPGA family, and so its size."""
