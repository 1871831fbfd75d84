// Double precision: the mean price of a call option over several maturities.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

double normal(double x) { return 0.5 * erfc(-x * M_SQRT1_2); }

kernel void black_scholes(global const double *in, global double *out, int terms)
{
    const double strike = 100, rate = 0.03, volatility = 0.25;
    double spot = 50 + 100 * in[get_global_id(0)], sum = 0;
    for (int term = 1; term <= terms; term++) {
        double years = term / 12.0, spread = volatility * sqrt(years);
        double d = (log(spot / strike) + rate * years) / spread + spread / 2;
        sum += spot * normal(d) - strike * exp(-rate * years) * normal(d - spread);
    }
    out[get_global_id(0)] = sum / terms;
}
