#include "../../far.h"
#define NEAR 1000
#define QUOTE(path) SPELL(path)
#define SPELL(path) #path
