"""The only code that touches Numba and LLVM: decorators, the compile cache and intrinsics."""
