"""What the methods' C++ shares: its compiling, and the parts of a fast convolution."""
