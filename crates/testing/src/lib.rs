//! Attributes for tests that need something from outside the checkout.

use proc_macro::TokenStream;

/// `#[test]`, for a test that reads the folder that `TRITONIA_SHARED` names.
#[proc_macro_attribute]
pub fn shared_test(_: TokenStream, function: TokenStream) -> TokenStream {
    needing("TRITONIA_SHARED", "the folder of its data", function)
}

/// `#[test]`, for a test on the device that `TRITONIA_TEST_DEVICE` names.
#[proc_macro_attribute]
pub fn device_test(_: TokenStream, function: TokenStream) -> TokenStream {
    needing("TRITONIA_TEST_DEVICE", "a device", function)
}

/// Without the `variable` the test is reported as ignored, with the reason. The test harness cannot
/// skip a test once it runs, so that is decided here.
fn needing(variable: &str, what: &str, function: TokenStream) -> TokenStream {
    // Reading the variable in the test's own code makes Cargo rebuild it when the variable changes.
    let mut head = format!(r#"const _: Option<&str> = option_env!("{variable}"); #[test]"#);
    if std::env::var_os(variable).is_none() {
        head += &format!(r#"#[ignore = "skipped: {variable} does not name {what}"]"#);
    }
    head.parse::<TokenStream>().expect("the head is Rust").into_iter().chain(function).collect()
}
