# Who survived. Names, tickets, cabins and home towns are free text, and are left out unasked.
target: survived
k: 17
