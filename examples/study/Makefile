model: src/model.c
	$(CC) -O2 -pthread -o $@ src/model.c
