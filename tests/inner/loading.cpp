// Its constructor runs under the loader's lock, and waits for another thread's first tensors.
#include <thread>

extern "C" void use_tensors();

__attribute__((constructor)) static void start()
{
    std::thread(use_tensors).join();
}
