// A second top module for Icarus Verilog, which has no option that records waves.
module waves;
  initial begin
    $dumpfile("dump.vcd");
    $dumpvars(0, harness.core);
  end
endmodule
