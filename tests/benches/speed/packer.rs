//! Building, verifying and importing.

use crate::bench::Bench;

pub fn measure(bench: &mut Bench) {
    build(bench);
    verify(bench);
    import(bench);
}

fn build(bench: &mut Bench) {
    let with_npm = "cd npm
        npm ci --ignore-scripts --offline
        tar -c node_modules -C ../tree bin/node | zstd -T0 > ../out";
    bench.compare(
        3,
        ("`pack build` Pi tree, warm cache", &|bench| {
            bench.time(
                "rm -rf out; sync",
                "pack build --candidate-providers=tree --offline --store out",
            )
        }),
        ("`npm ci`, `tar`, `zstd -T0`", &|bench| {
            bench.time("rm -rf out npm/node_modules; sync", with_npm)
        }),
    );
}

fn verify(bench: &mut Bench) {
    bench.sh("cd tree; find . -type f -print0 | xargs -0 sha256sum > ../tree.sums");
    bench.compare(
        7,
        ("`pack verify`, Pi tree", &|bench| {
            bench.time("", "pack verify tree")
        }),
        ("`sha256sum -c`", &|bench| {
            bench.time("", "cd tree; sha256sum --quiet -c ../tree.sums")
        }),
    );
}

fn import(bench: &mut Bench) {
    bench.sh("rm -f ours.tar.zst
              pack export tree -o ours.tar.zst
              tar -C tree -c . | zstd -T0 > theirs.tar.zst
              zstd -dc ours.tar.zst > ours.tar");
    let into_empty_folder =
        |bench: &Bench, script: &str| bench.time("rm -rf out; mkdir out; sync", script);
    let import = |bench: &Bench| into_empty_folder(bench, "pack import ours.tar.zst --store out");
    for (peer, script) in [
        (
            "`zstd -d`, `tar -x`",
            "zstd -dc theirs.tar.zst | tar -x -C out",
        ),
        (
            "`zstd -d`, `tar -x`, `sync`",
            "zstd -dc theirs.tar.zst | tar -x -C out; sync -f out",
        ),
        (
            "`dd` of as many bytes, synced",
            "dd if=ours.tar of=out/copy bs=4M conv=fsync",
        ),
    ] {
        bench.compare(
            7,
            ("`pack import`, Pi tree", &import),
            (peer, &|bench| into_empty_folder(bench, script)),
        );
    }
    bench.sh("rm -rf out ours.tar");
}
