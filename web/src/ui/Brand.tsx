import logo from "../logo.svg";

export function Brand() {
  return (
    <span class="brand">
      <img src={logo} alt="" width={24} height={24} />
      <span>Rankyard</span>
    </span>
  );
}
