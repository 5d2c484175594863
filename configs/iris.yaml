# Three species of iris, from four measurements in centimetres.
target: species
k: 7
scale: none
