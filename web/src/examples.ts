import blur from "../examples/blur.cl";
import matmul from "../examples/matmul.cl";
import reduce from "../examples/reduce.cl";
import saxpy from "../examples/saxpy.cl";
import spills from "../examples/spills.cl";
import tile from "../examples/tile.h";

export const examples = [
  { title: "Scaled vector sum", files: [{ name: "saxpy.cl", text: saxpy }] },
  {
    title: "Tiled matrix product",
    files: [
      { name: "matmul.cl", text: matmul },
      { name: "tile.h", text: tile },
    ],
  },
  { title: "Reduction", files: [{ name: "reduce.cl", text: reduce }] },
  { title: "Register spills", files: [{ name: "spills.cl", text: spills }] },
  { title: "Image blur", files: [{ name: "blur.cl", text: blur }] },
];
