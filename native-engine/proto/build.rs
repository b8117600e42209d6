fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let files = protox::compile(["plan.proto", "plugins.proto", "protobuf.proto"], ["../../proto"])?;
    prost_build::compile_fds(files)?;
    Ok(())
}
