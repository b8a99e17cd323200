"""The six-vertex model on a GPU: a thread moves 128 sites of one sample."""

from gpusamp.sampling.engines.cuda.modules import Module
from gpusamp.sampling.engines.cuda.stencil import FILES, StencilKernel

THREADS = 384
"""The largest block that leaves each thread enough registers."""


class SixVertexKernel(StencilKernel):
    module = Module((*FILES, "six_vertex.cu"), "OnStrings<SixVertex>", THREADS, has_tiles=True)
