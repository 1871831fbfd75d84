// ViennaCL's iterative solvers on Poisson's equation, its sparse formats, and a dense LU solve.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define VIENNACL_WITH_OPENCL
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/coordinate_matrix.hpp>
#include <viennacl/ell_matrix.hpp>
#include <viennacl/hyb_matrix.hpp>
#include <viennacl/linalg/bicgstab.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/gmres.hpp>
#include <viennacl/linalg/jacobi_precond.hpp>
#include <viennacl/linalg/lu.hpp>
#include <viennacl/sliced_ell_matrix.hpp>

namespace solvers = viennacl::linalg;
using Vector = viennacl::vector<double>;
using Rows = std::vector<std::map<unsigned, double>>;

template <class Sparse> static Vector products(const Rows &rows, const Vector &given, int repeats) {
    Sparse matrix;
    Vector result(given.size());
    viennacl::copy(viennacl::tools::const_sparse_matrix_adapter<double>(rows), matrix);
    while (repeats--) result = solvers::prod(matrix, given);
    return result;
}

// `results` has nine rows of side * side numbers, and the first holds the right-hand side.
extern "C" void run(cl_context context, cl_device_id device, cl_command_queue queue, unsigned side,
                    int repeats, double *results) {
    viennacl::ocl::setup_context(0, context, device, queue);
    const unsigned count = side * side;
    Rows rows(count);
    for (unsigned at = 0; at < count; at++) {
        rows[at][at] = 4.5;
        for (unsigned other : {at - side, at - 1, at + 1, at + side})
            if (other < count) rows[at][other] = -1;
    }
    viennacl::compressed_matrix<double> poisson;
    Vector given(count);
    viennacl::copy(rows, poisson);
    viennacl::fast_copy(results, results + count, given.begin());
    auto keep = [&](const Vector &found) {
        viennacl::fast_copy(found.begin(), found.end(), results);
        results += count;
    };

    const double never = 1e-30;  // so that every build makes as many launches
    const solvers::jacobi_precond<decltype(poisson)> jacobi(poisson, solvers::jacobi_tag());
    keep(solvers::solve(poisson, given, solvers::cg_tag(never, repeats)));
    keep(solvers::solve(poisson, given, solvers::cg_tag(never, repeats), jacobi));
    keep(solvers::solve(poisson, given, solvers::bicgstab_tag(never, repeats)));
    keep(solvers::solve(poisson, given, solvers::gmres_tag(never, repeats, repeats)));
    keep(products<viennacl::coordinate_matrix<double>>(rows, given, repeats));
    keep(products<viennacl::ell_matrix<double>>(rows, given, repeats));
    keep(products<viennacl::hyb_matrix<double>>(rows, given, repeats));
    keep(products<viennacl::sliced_ell_matrix<double>>(rows, given, repeats));

    std::vector<std::vector<double>> entries(side / 2, std::vector<double>(side / 2));
    for (unsigned i = 0; i < side / 2; i++)
        for (unsigned j = 0; j < side / 2; j++) entries[i][j] = (i == j) + 1.0 / (2 + i + 2 * j);
    viennacl::matrix<double> dense(side / 2, side / 2);
    Vector solution = viennacl::scalar_vector<double>(side / 2, 1);
    viennacl::copy(entries, dense);
    solvers::lu_factorize(dense);
    solvers::lu_substitute(dense, solution);
    keep(solution);
}
