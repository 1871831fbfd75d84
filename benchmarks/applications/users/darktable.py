"""darktable's kernels, built from source as it builds them."""

from benchmarks.applications.users import sample, save, started
from conformance import corpus
from conformance.devices import build_online
from conformance.launch import run_once
from conformance.real_kernels.darktable import launches

queue, shrink = started()
sources, results = {source.name: source for source in corpus.darktable()}, {}
for name, wanted in launches(16 * max(2, 192 // shrink), 16 * max(2, 128 // shrink)).items():
    program = build_online(queue.context, sources[name].path.read_text(), sources[name].options)
    for launch in wanted:
        for number, output in enumerate(run_once(queue, program, launch)):
            results[f"{launch.kernel}_{number}"] = sample(output)
save(results)
