"""The layers and losses of JointCL and AMTL-Humor, as torch modules and functions."""
