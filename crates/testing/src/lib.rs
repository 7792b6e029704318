//! An attribute for tests whose data is not in the checkout.

use proc_macro::TokenStream;

/// `#[test]`, for a test that reads the folder that `TRITONIA_SHARED` names.
///
/// Without the variable the test is reported as ignored, with the reason. The test harness cannot
/// skip a test once it runs, so that is decided here.
#[proc_macro_attribute]
pub fn shared_test(_: TokenStream, function: TokenStream) -> TokenStream {
    // Reading the variable in the test's own code makes Cargo rebuild it when the variable changes.
    let mut head = r#"const _: Option<&str> = option_env!("TRITONIA_SHARED"); #[test]"#.to_owned();
    if std::env::var_os("TRITONIA_SHARED").is_none() {
        head += r#"#[ignore = "skipped: TRITONIA_SHARED does not name the folder of its data"]"#;
    }
    head.parse::<TokenStream>().expect("the head is Rust").into_iter().chain(function).collect()
}
