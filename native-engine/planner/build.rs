fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    prost_build::compile_fds(protox::compile(["plan.proto", "plugins.proto"], ["../../proto"])?)?;
    Ok(())
}
