; With no target triple, this serves every target.
define i32 @reverse_bits(i32 %value) {
  %reversed = call i32 @llvm.bitreverse.i32(i32 %value)
  ret i32 %reversed
}
