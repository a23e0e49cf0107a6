"""The coarse and fine levels of the `auto` linkage, and its main level where topics overlap."""
