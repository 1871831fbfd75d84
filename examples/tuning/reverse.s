; For gfx9 to gfx11. The argument and the result are in v0, and the return address in s[30:31].
    .text
    .globl reverse_bits
    .type reverse_bits,@function
reverse_bits:
    s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
    v_bfrev_b32 v0, v0
    s_setpc_b64 s[30:31]
    .size reverse_bits, .-reverse_bits
