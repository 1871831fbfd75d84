project('saxpy', 'c')

clkiln = find_program('clkiln')
sdk = run_command(clkiln, 'sdk', '--include-dir', check: true).stdout().strip()

custom_target(
  input: '../kernels/saxpy.cl',
  output: 'saxpy.clbin',
  depfile: 'saxpy.d',
  command: [clkiln, 'build', '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@'],
  build_by_default: true,
)
executable('saxpy', 'main.c', c_args: '-I' + sdk, dependencies: dependency('OpenCL'))
