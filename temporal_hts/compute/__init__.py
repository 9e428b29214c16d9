"""How kernels are compiled, vectorised and spread over cores."""
