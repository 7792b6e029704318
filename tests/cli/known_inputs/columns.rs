//! Columns go by their names, and other units are refused.

use tritonia::Tensor;

use super::{MODEL, table, trained, with_tables};
use crate::folder::{Folder, assert_close, random};

#[test]
fn reordered_columns_give_the_same_result_and_other_units_are_refused() {
    let folder = with_tables();
    folder.write("wide.dat", table("run t[K] note P", |p, t| format!("7 {t} fine {p}")));
    folder.write("other.csv", table("p [bar],rho", |p, t| format!("{p},{t}")));
    for columns in ["", "data.inputs.columns=['p','T']", "data.inputs.columns=[1,2]"] {
        folder.train("run", columns);
        let expected = folder.model("run").run(&[folder.array("x.csv")]);
        let (expected, slopes) =
            (&expected.unwrap()[0], folder.result(&format!("grad {MODEL} x.csv")));
        for file in ["x.csv", "swapped.csv", "wide.dat"] {
            assert_close(&folder.predict(file), expected, 1e-10);
            assert_close(&folder.result(&format!("grad {MODEL} {file}")), &slopes, 0.0);
        }
        for command in ["predict", "grad"] {
            let line = |file| format!("{command} {MODEL} {file} -o refused.npy");
            folder.refuses(&line("pascal.csv"), &["pascal.csv", "`p [Pa]`", "`p [bar]`"]);
            folder.refuses(&line("pascal.csv --columns 1,2"), &["`p [Pa]`", "`p [bar]`"]);
            folder.refuses(&line("other.csv"), &["other.csv", "`T [K]`", "`rho`"]);
            folder.refuses(&line("x.csv --columns T,p"), &["in that order"]);
        }
        let renamed = folder.predict("other.csv --columns p,rho");
        assert_close(&renamed, expected, 1e-10);
    }
    assert!(!folder.path("refused.npy").exists());
}

#[test]
fn an_export_knows_its_columns_too() {
    let folder = trained();
    folder.run(&format!("convert {MODEL} model.onnx"));
    let expected = folder.predict("x.csv");
    assert_close(&folder.result("predict model.onnx swapped.csv"), &expected, 1e-10);
    folder.refuses("predict model.onnx pascal.csv -o y.npy", &["`p [bar]`"]);
}

#[test]
fn a_file_without_names_is_taken_in_the_order_of_training() {
    let folder = trained();
    folder.save("bare.npy", &folder.array("x.csv"));
    folder.save("bare.csv", &folder.array("x.csv"));
    let expected = folder.predict("x.csv");
    for file in ["bare.npy", "bare.csv"] {
        assert_close(&folder.predict(file), &expected, 0.0);
    }
}

#[test]
fn spellings_of_a_unit_agree_but_prefixes_and_close_names_stay_apart() {
    let folder = with_tables();
    let cases = [
        ("a [°C],b (kg/m^3)", "B [kg / m³],A (degC)", true),
        ("a,b\nbar,K", "b [K],a [bar]", true),
        ("a [bar],b [K]", "b,a\n(K),(bar)\n---,---", true),
        ("m,s", "s,m", true),
        ("a,b\nbar,K", "b,a\nK,Pa", false),
        ("a [bar],b [K]", "# b,a\n# degC,bar", false),
        ("T,t", "t,T", true),
        ("x[0],x[1]", "x[1],x[0]", true),
        ("log(p),log(T)", "log(T),log(p)", true),
        ("a [MPa],b", "b,a [mPa]", false),
        ("k (W/(m K)),b", "b,k (W/(cm K))", false),
        ("x[0],x[1]", "x[1],x[2]", false),
    ];
    for (known, given, agree) in cases {
        folder.write("x.csv", table(known, |p, t| format!("{p},{t}")));
        folder.write("swapped.csv", table(given, |p, t| format!("{t},{p}")));
        folder.train("run", "train.epochs=1");
        let line = |file| format!("predict {MODEL} {file}");
        if agree {
            assert_close(&folder.result(&line("swapped.csv")), &folder.result(&line("x.csv")), 0.0);
        } else {
            folder.refuses(&line("swapped.csv -o y.npy"), &["swapped.csv"]);
        }
    }
}

#[test]
fn a_name_that_occurs_twice_goes_by_its_place() {
    let folder = with_tables();
    folder.write("x.csv", table("p,error,T,error", |p, t| format!("{p},0.1,{t},{p}")));
    folder.write("moved.csv", table("T,error,p,error", |p, t| format!("{t},{p},{p},0.1")));
    folder.train("run", "");
    assert_eq!(folder.predict("x.csv").shape(), [40, 1]);
    folder.refuses(&format!("predict {MODEL} moved.csv -o y.npy"), &["no single `error`"]);
}

#[test]
fn validation_and_test_files_go_by_the_names_of_training() {
    let folder = with_tables();
    folder.write("renamed.csv", table("measured", |p, t| (500.0 + p * t).to_string()));
    let same = "data.validation={inputs='x.csv',targets='y.csv'}";
    folder
        .train("run", &format!("{same} data.test={{inputs='swapped.csv',targets='renamed.csv'}}"));
    assert_eq!(folder.metric("run", "test_mae"), folder.metric("run", "validation_mae"));

    folder.write("celsius.csv", table("p [bar],T [degC]", |p, t| format!("{p},{}", t - 273.15)));
    folder.write("hourly.csv", table("rate [1/h]", |p, t| (p * t).to_string()));
    for (files, unit) in
        [("'celsius.csv',targets='y.csv'", "degC"), ("'x.csv',targets='hourly.csv'", "1/h")]
    {
        for part in ["validation", "test"] {
            folder.refuses_settings(&format!("data.{part}={{inputs={files}}}"), &[unit, "convert"]);
        }
    }
}

#[test]
fn samples_with_a_table_each_go_by_their_own_headers() {
    let folder = Folder::new();
    let write = |name: &str, number, header: &str, order: [usize; 2]| {
        let values = random(number, [3, 2]).to_vec::<f64>().unwrap();
        let rows = values.chunks(2).map(|row| format!("{},{}\n", row[order[0]], row[order[1]]));
        folder.write(name, format!("{header}\n{}", rows.collect::<String>()));
    };
    for number in 0..4 {
        write(&format!("same/{number}.csv"), number, "u [m/s],v [m/s]", [0, 1]);
        let (header, order) =
            if number == 2 { ("v [m/s],u [m/s]", [1, 0]) } else { ("u [m/s],v [m/s]", [0, 1]) };
        write(&format!("mixed/{number}.csv"), number, header, order);
    }
    write("slow.csv", 2, "u [cm/s],v [m/s]", [0, 1]);
    folder.save("y.npy", &random(9, [4, 1]));
    let layers = "model.layers = ['flatten', { kind = 'linear', outputs = 1 }]";
    folder.write(
        "job.toml",
        format!("data = {{ inputs = 'same/*.csv', targets = 'y.npy' }}\n{layers}"),
    );
    folder.train("run", "");
    folder.train("mixed_run", "data.inputs=mixed/*.csv");
    assert_eq!(folder.metric("run", "loss"), folder.metric("mixed_run", "loss"));

    let all = folder.predict("same/*.csv");
    for (files, rows) in
        [("mixed/*.csv", 0..4), ("mixed/2.csv", 2..3), ("mixed/2.csv mixed/3.csv", 2..4)]
    {
        assert_close(&folder.predict(files), &all.slice(0, rows), 1e-6);
    }
    for files in ["slow.csv", "same/0.csv slow.csv"] {
        folder.refuses(&format!("predict {MODEL} {files} -o y.csv"), &["slow.csv", "cm/s"]);
    }
}

#[test]
fn the_tables_of_a_graph_and_of_a_direction_go_by_name() {
    let folder = trained();
    folder.write("v.csv", "T,p\n0,1\n");
    folder.save("v.npy", &Tensor::matrix(&[[1.0, 0.0]]));
    let along = |file| folder.result(&format!("grad {MODEL} x.csv --along {file}"));
    assert_close(&along("v.csv"), &along("v.npy"), 0.0);

    folder.write("edges.csv", "source,target\n0,1\n1,2\n5,3\n");
    folder.write("reversed.csv", "target,source\n1,0\n2,1\n3,5\n");
    let edges = "data.edges={file='edges.csv',edge_per_row=true}";
    folder.train("run", &format!("{edges} model.layers={{kind='kipf',outputs=1,self_loops=true}}"));
    let predict = |files| folder.predict(files);
    assert_close(&predict("swapped.csv reversed.csv"), &predict("x.csv edges.csv"), 0.0);
}

#[test]
fn inverse_design_reads_its_tables_by_name() {
    let folder = trained();
    folder.write(
        "design.toml",
        format!("model.file = '{MODEL}'\ninverse_design = {{ start = [1.5, 350], target = 900, steps = 3 }}"),
    );
    folder.run("train design.toml --out written");
    folder.write("start.csv", "T [K],p [bar]\n350,1.5\n");
    folder.run("train design.toml --out read --set inverse_design.start=start.csv");
    assert_close(&folder.array("read/design.npy"), &folder.array("written/design.npy"), 0.0);

    folder.write("hourly.csv", "rate [1/h]\n900\n");
    for setting in ["start=pascal.csv", "lower=pascal.csv", "target=hourly.csv"] {
        folder.refuses(&format!("train design.toml --set inverse_design.{setting}"), &["convert"]);
    }
}

#[test]
fn inspect_lists_the_names_ranges_and_scalings() {
    let folder = trained();
    let text = folder.run(&format!("inspect {MODEL}"));
    for line in ["(scaling: standard)", "p [bar]: 1 to 2", "T [K]: 300 to 400", "rate [1/s]"] {
        assert!(text.contains(line), "{text}");
    }
}
