"""C++ for the CPU: its compiling, the parts of a fast convolution, and a layer made of them."""
