# Three species of penguin. The year of the study says nothing about a bird.
target: species
ignore: [year]
k: 5
