// Stands before every program: where the driver's language differs from clang's.

#pragma clang fp contract(fast)

#undef FP_ILOGBNAN
#define FP_ILOGBNAN INT_MIN

#define vloada_half vload_half
#define vstorea_half vstore_half
#define vstorea_half_rte vstore_half_rte
#define vstorea_half_rtz vstore_half_rtz
#define vstorea_half_rtp vstore_half_rtp
#define vstorea_half_rtn vstore_half_rtn

#line 1
