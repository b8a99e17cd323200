import jax
import pytest

from gpusamp.tropical.backend import NUMPY, Backend


@pytest.fixture
def accelerator(monkeypatch):
    """Take the branches for an accelerator on the CPU, and refuse any transfer that is not explicit.

    The value is a list, which gains the name of each kernel that the host launches.
    """
    launches, compile_kernel = [], Backend.compile

    def counting(backend, kernel, *constants):
        def launch(*arrays):
            if backend is not NUMPY and not backend.in_jit():
                launches.append(kernel.__name__)
            return compile_kernel(backend, kernel, *constants)(*arrays)

        return launch

    monkeypatch.setattr(Backend, "compile", counting)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.transfer_guard("disallow"):
        yield launches
