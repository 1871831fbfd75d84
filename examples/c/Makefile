all: saxpy saxpy.clbin

saxpy: main.c
	$(CC) -I"$$(clkiln sdk --include-dir)" $< -o $@ -lOpenCL

saxpy.clbin: ../kernels/saxpy.cl
	clkiln build $< -o $@ -MD

-include saxpy.d
