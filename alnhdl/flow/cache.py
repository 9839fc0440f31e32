from alnhdl.tools.cache import *  # noqa: F403
