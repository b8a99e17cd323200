"""Heights mod 4 on a GPU: a thread moves 128 sites of one sample."""

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.stencil import FILES, StencilKernel


class Mod4Kernel(StencilKernel):
    module = Module((*FILES, "dice.cuh", "mod4.cu"), "OnStrings<Mod4>", has_tiles=True)
