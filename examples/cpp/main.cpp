// Runs saxpy from a bundle inside the executable, and says which image the device took.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "saxpy_clbin.h"

static cl::Program load(const cl::Context &context)
{
    clkiln_report report;
    clkiln_bundle *bundle = clkiln_open_memory(saxpy_clbin, saxpy_clbin_size, &report);
    cl_program program = bundle ? clkiln_load(context(), bundle, nullptr, &report) : nullptr;
    std::string text = program ? report.choices[0].target : report.text;
    clkiln_free_report(&report);
    clkiln_close(bundle);
    if (!program)
        throw std::runtime_error(text);
    std::cout << text << ":";
    return cl::Program(program);
}

int main()
try {
    cl::Context context(CL_DEVICE_TYPE_DEFAULT);
    cl::CommandQueue queue(context);
    cl::KernelFunctor<float, cl::Buffer, cl::Buffer> saxpy(load(context), "saxpy");

    std::vector<float> x{0, 1, 2, 3, 4, 5, 6, 7}, y(x.size(), 1);
    cl::Buffer xs(queue, x.begin(), x.end(), true), ys(queue, y.begin(), y.end(), false);
    saxpy(cl::EnqueueArgs(queue, cl::NDRange(x.size())), 2, xs, ys);
    cl::copy(queue, ys, y.begin(), y.end());

    for (float value : y)
        std::cout << " " << value;
    std::cout << "\n";
} catch (const std::exception &error) {
    std::cerr << error.what() << "\n";
    return 1;
}
