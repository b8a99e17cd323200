"""Heights mod 4 on a GPU: a thread moves 128 sites of one sample."""

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.stencil import StencilKernel


class Mod4Kernel(StencilKernel):
    module = Module((*StencilKernel.module.files, "dice.cuh", "mod4.cu"), "Mod4")
