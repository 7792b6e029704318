//! Rows and columns that must line up with those of another file, or of the model.

use super::{MODEL, table, trained, with_tables};

#[test]
fn weights_go_with_the_target_columns_of_their_names() {
    let folder = with_tables();
    folder.write("job.toml", super::JOB.replace("outputs = 1", "outputs = 2"));
    folder.write("y.csv", table("y [m],z", |p, t| format!("{},{}", p * t, t / p)));
    let weights = [("y,z", "1,0.25"), ("z,y", "0.25,1"), ("v,w", "1,0.25"), ("w", "1")];
    let losses = weights.map(|(header, row)| {
        folder.write("w.csv", table(header, |_, _| row.into()));
        folder.train("run", "data.weights=w.csv");
        folder.history("run", "loss")
    });
    assert_eq!([&losses[1], &losses[2]], [&losses[0]; 2]);
    assert_ne!(losses[3], losses[0]);
    folder.write("w.csv", table("z,w", |_, _| "0.25,1".into()));
    folder.refuses("train job.toml --out bad --set data.weights=w.csv", &["`z`, `w`", "`y`, `z`"]);
}

#[test]
fn a_comment_with_the_columns_in_another_order_is_not_passed_over() {
    let folder = trained();
    let line = format!("predict {MODEL} new.dat");
    for above in [
        "# T p\n# run of Monday",
        "# Columns: T [K], p [bar]",
        "# 1:T 2:p",
        "# column 1: T\n# column 2: p",
        "1.5 350\n# T p",
    ] {
        folder.write("new.dat", format!("{above}\n350 1.5\n"));
        folder.refuses(&format!("{line} -o out.npy"), &["another order"]);
    }
    folder.write("new.dat", "# Columns: T p\n350 1.5\n");
    let picked = folder.result(&format!("{line} --columns 2,1")).to_vec::<f64>().unwrap();
    for above in ["# Columns: p T", "# T as measured at each p"] {
        folder.write("new.dat", format!("{above}\n1.5 350\n"));
        assert_eq!(folder.result(&line).to_vec::<f64>().unwrap(), picked);
    }
}

#[test]
fn a_number_that_names_another_column_is_refused() {
    let folder = with_tables();
    folder.write("x.csv", table("0,1,2", |p, t| format!("{p},{t},{}", p * t)));
    let parts = ["\"1\" for the column of that name", "\"0\" for column 1"];
    folder.refuses("convert x.csv out.npy --columns 1,2", &parts);
    folder.refuses("train job.toml --out run --set data.inputs.columns=[1,2]", &parts);
    folder.run("convert x.csv out.npy --columns \"1\",\"0\"");
    assert_eq!(folder.array("out.npy").to_vec::<f64>().unwrap()[..2], [300.0, 1.0]);
}

#[test]
fn a_row_of_empty_cells_keeps_its_place() {
    let folder = with_tables();
    let job =
        super::JOB.replace("epochs", "loss = { kind = \"mse\", skip_missing = true }\nepochs");
    folder.write("job.toml", job);
    let targets = |gap: &str| {
        let is_missing = |p: f64| !(1.01..1.99).contains(&p) || (1.5..1.6).contains(&p);
        table("y", |p, t| if is_missing(p) { gap.into() } else { (p * t).to_string() })
    };
    let losses = [targets("nan"), targets("\"\""), targets("\"\"") + "\"\"\n"].map(|text| {
        folder.write("y.csv", text);
        folder.train("run", "");
        folder.history("run", "loss")
    });
    assert_eq!([&losses[1], &losses[2]], [&losses[0]; 2]);
    folder.write("y.csv", targets(""));
    folder.refuses("train job.toml --out bad", &["empty line such as line 2", "`nan`"]);

    folder.write("new.csv", "p,T\n1.5,350\n,\n1.2,310\n");
    folder.refuses(&format!("predict {MODEL} new.csv -o out.npy"), &["row 3", "row is empty"]);
    folder.write("new.csv", "Title,\n,\np,T\n1.5,350\n\n1.2,310\n,\n,\n");
    assert_eq!(folder.predict("new.csv").shape(), [2, 1]);

    // Within one file, nothing can slip.
    folder.write("x.csv", table("p,y", |p, t| format!("{p},{t}\n,")));
    folder.train("one", "data.inputs.columns=p data.targets.file=x.csv data.targets.columns=y");
}
