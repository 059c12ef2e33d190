// For programs written to the runtime API and its libraries, whose status codes are all 0 for
// success.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

#define MUST(call) must(static_cast<int>(call), #call)

inline void must(int status, const char *call)
{
    if (status == 0)
        return;
    std::printf("%s gave %d\n", call, status);
    std::exit(1);
}

// Device memory that lasts for one scope, as in a program with no pool.
template <typename T> class Buffer
{
  public:
    explicit Buffer(size_t count) : count_(count)
    {
        MUST(cudaMalloc(&data_, count * sizeof(T)));
    }
    explicit Buffer(const std::vector<T> &values) : Buffer(values.size())
    {
        MUST(cudaMemcpy(data_, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
    }
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    ~Buffer()
    {
        MUST(cudaFree(data_));
    }

    T *get() const
    {
        return data_;
    }

    // Prints a hash of every byte.
    void show() const
    {
        std::vector<char> bytes(count_ * sizeof(T));
        MUST(cudaMemcpy(bytes.data(), data_, bytes.size(), cudaMemcpyDeviceToHost));
        std::printf("%zx\n", std::hash<std::string_view>()({bytes.data(), bytes.size()}));
    }

  private:
    T *data_ = nullptr;
    size_t count_;
};

inline std::vector<float> samples(size_t count, size_t seed)
{
    std::vector<float> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = static_cast<float>((i + seed) * 2654435761U % 1021) / 1021;
    return values;
}
