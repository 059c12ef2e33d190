add_nvcc_program(pairs pairs.cu)
