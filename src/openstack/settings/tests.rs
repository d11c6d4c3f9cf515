use super::*;

/// Searches the folders `near` and `far`, in that order.
fn find(
    flag: Option<&str>,
    variables: &[(&str, &str)],
    files: &[(&str, &str)],
) -> Result<Settings> {
    let root = tempfile::tempdir().unwrap();
    let directories = vec![root.path().join("near"), root.path().join("far")];
    directories.iter().try_for_each(std::fs::create_dir).unwrap();
    for (name, text) in files {
        std::fs::write(root.path().join(name), text).unwrap();
    }
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Settings::find(flag, &Environment { variables, directories })
}

fn values<'a, const N: usize>(settings: &'a Settings, keys: [&str; N]) -> [&'a str; N] {
    keys.map(|key| settings.get(key).unwrap_or("-"))
}

const TWO: (&str, &str) = (
    "near/clouds.yaml",
    "clouds:
  a:
    auth: &auth {auth_url: 'https://a.test', username: ann, tenant_id: 0012}
    endpoint-type: internal
  b:
    auth: {<<: *auth, username: bob, password: 1e3}
    regions: [east, {name: west, values: {auth: {auth_url: 'https://{region_name}.test'}}}]
",
);

#[test]
fn the_first_clouds_file_wins_and_secure_is_merged_over_it() {
    let secure = ("far/secure.json", r#"{"clouds": {"a": {"auth": {"password": "s"}}}}"#);
    let ignored = ("far/clouds.yml", "clouds: {a: {region_name: far}}");
    let settings = find(Some("a"), &[("OS_CLOUD", "b")], &[TWO, secure, ignored]).unwrap();
    let keys = ["username", "password", "project_id", "interface", "region_name"];
    assert_eq!(values(&settings, keys), ["ann", "s", "0012", "internal", "-"]);
    let source = settings.source.to_string();
    assert!(source.starts_with("cloud `a` in") && source.ends_with("secure.json"));
    let place = |key| settings.source.place(key);
    assert!(place("password").starts_with("`password` under `auth` of cloud `a` in"));
    assert!(place("password").ends_with("secure.json") && place("cacert").ends_with("clouds.yaml"));
}

#[test]
fn variables_fill_only_a_named_clouds_password_and_region() {
    let variables = [("OS_USERNAME", "eve"), ("OS_PASSWORD", "env"), ("OS_REGION_NAME", "west")];
    let keys = ["username", "password", "auth_url", "region_name"];
    let a = find(Some("a"), &variables, &[TWO]).unwrap();
    assert_eq!(values(&a, keys), ["ann", "env", "https://a.test", "west"]);
    assert!(a.source.to_string().ends_with("with OS_PASSWORD"));
    assert_eq!(a.source.place("region_name"), "OS_REGION_NAME");
    let b = find(Some("b"), &variables, &[TWO]).unwrap();
    assert_eq!(values(&b, keys), ["bob", "1e3", "https://west.test", "west"]);
    let b = find(None, &[("OS_CLOUD", "b")], &[TWO]).unwrap();
    assert_eq!(values(&b, keys), ["bob", "1e3", "https://a.test", "east"]);
}

#[test]
fn variables_are_the_default_cloud_and_new_spellings_win() {
    let variables = [("OS_USERID", "u1"), ("OS_TENANT_NAME", "old"), ("OS_PROJECT_NAME", "new")];
    let settings = find(None, &variables, &[TWO]).unwrap();
    assert_eq!(values(&settings, ["user_id", "project_name", "username"]), ["u1", "new", "-"]);
}

#[test]
fn an_only_cloud_is_chosen_and_takes_its_profiles_defaults() {
    let clouds = ("far/clouds.yaml", "clouds: {only: {profile: v, interface: admin}}");
    let public = "public-clouds: {v: {interface: public, auth: {auth_url: x}, regions: [r]}}";
    let settings = find(None, &[], &[clouds, ("far/clouds-public.yaml", public)]).unwrap();
    assert_eq!(values(&settings, ["auth_url", "interface", "region_name"]), ["x", "admin", "r"]);
}

#[test]
fn a_failed_search_says_what_there_is() {
    let error = |flag, files: &[_]| find(flag, &[], files).err().unwrap().to_string();
    assert!(error(None, &[]).starts_with("no OpenStack credentials"));
    assert!(error(None, &[TWO]).ends_with("one of: a, b"));
    assert!(error(Some("c"), &[TWO]).starts_with("there is no cloud `c`"));
    assert!(error(None, &[("near/clouds.yaml", "[1]")]).contains("nothing under `clouds:`"));
}

#[test]
fn a_syntax_error_does_not_show_the_password() {
    for password in ["\"hunter2", "*hunter2", "!hunter2 [", "hunter2: x: y", "@hunter2"] {
        let text = format!("clouds:\n  a:\n    auth:\n      password: {password}\n");
        let error = find(None, &[], &[("near/clouds.yaml", &text)]).err().unwrap().to_string();
        assert!(error.contains("clouds.yaml") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn fuzz_clouds_yaml() {
    crate::fuzz::parser(300, &[TWO.1], |text| {
        match find(Some("b"), &[("OS_REGION_NAME", "west")], &[(TWO.0, text)]) {
            Ok(settings) => drop(crate::openstack::credentials::Credentials::read(&settings, None)),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    });
}
