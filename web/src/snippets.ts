// Host code that loads a bundle.

// An octal escape cannot run on into the next character, and `?` could begin a trigraph.
const cString = (text: string) =>
  `"${text.replace(/["\\?\x00-\x1f]/g, (odd) => `\\${odd.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;

export const snippets = {
  C: (file: string, kernel: string) => `#define CLKILN_IMPLEMENTATION /* in one source file */
#include <clkiln.h>           /* cc -I "$(clkiln sdk --include-dir)" app.c -lOpenCL */

cl_int error;
cl_program program = clkiln_load_file(context, ${cString(file)}, NULL, &error);
cl_kernel kernel = clCreateKernel(program, ${cString(kernel)}, &error);`,

  Python: (file: string, kernel: string) => `import clkiln
import pyopencl as cl

context = cl.create_some_context()
program = clkiln.load(context, ${JSON.stringify(file)})
kernel = cl.Kernel(program, ${JSON.stringify(kernel)})`,
};
