"""`knn match`: joining the rows of two files by similarity, or finding the duplicates in one."""
