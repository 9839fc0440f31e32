from alnhdl.tools.running import *  # noqa: F403
