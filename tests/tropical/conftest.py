import jax
import pytest


@pytest.fixture
def accelerator(monkeypatch):
    """Take the branches for an accelerator on the CPU, and refuse any transfer that is not explicit."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.transfer_guard("disallow"):
        yield
