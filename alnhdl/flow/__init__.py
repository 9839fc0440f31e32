"""Running Yosys, nextpnr, packers, provers and programmers."""
