//! Each way to reach shajara through another crate. No expansion may need an `allow`.

#![forbid(unsafe_code, unreachable_code, unused, warnings)]

pub mod by_the_prelude {
    use std::convert::Infallible;

    use facade::prelude::*;

    pub trait Store {
        #[routine]
        fn load(&self) -> u32;
    }

    #[routine]
    pub fn total(numbers: &[u32]) -> Result<u32> {
        defer!(cede!());
        daemon!(forever());
        daemon!(|| loop {
            sleep!(1s);
        });
        let (sender, receiver) = channel!(1);
        sender.send(numbers).await?;
        let doubled = each!(receiver.recv().await?, move |number| number * 2)?;
        timeout!(1s, || doubled.iter().sum::<u32>())
    }

    #[routine]
    fn forever() -> Infallible {
        defer!(cede!());
        loop {
            sleep!(1s);
        }
    }

    #[routine]
    pub async fn handler() -> Result<u32> {
        call!(total(&[1]))
    }

    #[facade::test]
    fn runs() -> Result<()> {
        assert_eq!(call!(total(&[1, 2]))?, 6);
        Ok(())
    }
}

pub mod by_paths {
    #[facade::routine]
    pub fn pause() {
        facade::defer!(facade::cede!());
        facade::spawn!(|| facade::sleep!(1ms));
    }

    #[facade::shajara::test]
    fn runs() {
        facade::shajara::call!(pause());
    }
}

pub mod by_the_option {
    use facade::{routine, sleep};

    #[routine(crate = facade::shajara)]
    pub fn pause() {
        sleep!(1ms);
    }

    facade::pause!(from_a_macro);
}
