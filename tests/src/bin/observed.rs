//! A program that ends as its argument says, for the tests of `SHAJARA_RECORD` and of snapshots.

use std::future::pending;
use std::{env, fs};

use shajara::prelude::*;

#[shajara::main]
fn main() -> Result<()> {
    let ending = env::args().nth(1).ok_or("usage: observed ENDING")?;
    println!("started");
    branch!("job", || -> Result<()> {
        match ending.as_str() {
            "done" => {}
            "failure" => return Err("out of paper".into()),
            "panic" => panic!("out of ink"),
            "elsewhere" => env::set_current_dir("..")?,
            "homeless" => fs::remove_dir_all("out")?,
            "exit" => std::process::exit(3),
            "own exit" => shajara::exit(3),
            "exit on a thread" => blocking!(|| -> () { std::process::exit(3) })?,
            "hung" => {
                defer!({
                    println!("cleaning\nstill cleaning");
                    pending::<()>().await;
                });
                Err("out of toner")?;
            }
            _ => {
                defer!({
                    println!("cleaning");
                    if ending == "stuck" {
                        pending::<()>().await;
                    }
                });
                println!("waiting");
                pending::<()>().await;
            }
        }
        Ok(())
    })?;
    Ok(())
}
